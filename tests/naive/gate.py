from eventscope.live.gate import CONFIRMING


def pass_rows(ticks, clock, reach, final):
    """The clock as each decided row came, which rows are wild, and the clock after them."""
    clocks, wild = [], []
    for row, tick in enumerate(ticks):
        run, far = ticks[row : row + CONFIRMING], tick - clock > reach.far
        possible = tick - clock <= reach.most and not (far and tick > reach.ceiling)
        unopposed = possible and min(run) >= tick - reach.near
        enough = len(run) == CONFIRMING or (not far and tick <= reach.trusted)
        moves = tick - clock <= reach.near or (unopposed and enough)
        if unopposed and not moves and not final:
            break
        clocks.append(clock)
        stray = tick - clock > reach.stray and min(run) < tick - reach.near
        wild.append((far or stray) and not moves)
        clock = max(clock, tick) if moves else clock
    return clocks, wild, clock
