from eventscope.cli.main import main

main()
