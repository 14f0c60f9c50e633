// The file that stands for one version of cuBLAS or NVRTC. Their functions are in the simulator, which this
// is linked to. Opening it sets the number NAME to MAJOR.
void sim_opened(const char *name, long long major);

__attribute__((constructor)) static void opened(void) { sim_opened(NAME, MAJOR); }
