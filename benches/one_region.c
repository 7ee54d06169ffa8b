/* The smallest program that starts a team. Its time is that of starting and ending. */
int main(void) {
    int threads = 0;
#pragma omp parallel reduction(+ : threads)
    threads++;
    return threads != 2;
}
