/* A program whose OpenMP is all in a library that it is linked with. */
void work(void *);

int main(void) { work(0); }
