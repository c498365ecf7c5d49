"""The command line. A file a command: parse, call the library, print."""
