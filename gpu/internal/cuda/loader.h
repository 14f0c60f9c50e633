enum library { DRIVER, BLAS, COMPILER };

// Opens a shared library. It returns the reason for a failure, or NULL.
const char *loader_open(const char *name, void **handle);
// Points the functions of a library at those of an opened one.
void loader_bind(enum library library, void *handle);
// Returns the file of a bound library.
const char *loader_path(enum library library);
// Calls the driver's cuInit.
int loader_start_driver(void);
