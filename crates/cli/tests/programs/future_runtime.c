/* A newer libgomp, as a wheel might bundle it. */
#include <stdio.h>

void GOMP_from_the_future(void) { puts("mixed"); }
