enum library { DRIVER, BLAS, COMPILER };

// Opens a shared library. It returns the reason for a failure, or NULL.
const char *loader_open(const char *name, void **handle);
// Points the functions of a library at those of an opened one.
void loader_bind(enum library library, void *handle);
// Keeps an opened NVRTC from changing the handlers of signals. It returns 0 if it cannot.
int loader_protect_signals(void *compiler);
// Calls the driver's cuInit.
int loader_start_driver(void);
