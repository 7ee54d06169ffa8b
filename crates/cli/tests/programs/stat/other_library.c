/* Stands for another release of libraddle, or for LIKWID's library at link time. */
int raddle_interface_version(void) { return VERSION; }

#define ABSENT(name) int name(void) { return -1; }
ABSENT(likwid_markerInit) ABSENT(likwid_markerClose) ABSENT(likwid_markerStartRegion) ABSENT(likwid_markerStopRegion)
ABSENT(likwid_markerResetRegion) ABSENT(likwid_markerGetRegion) ABSENT(likwid_markerinit_) ABSENT(likwid_markerclose_)
ABSENT(likwid_markerstartregion_) ABSENT(likwid_markerstopregion_)
