/* About a millisecond of arithmetic for each unit, on the line that uses it. */
#define WORK(units) for (volatile long step = 0; step < (long)((units) * 1e6); step++) {}
