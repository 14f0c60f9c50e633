//go:build gpu

// Keeps NVRTC away from the process's signal handlers.
//
// During its first compile, NVRTC takes over SIGINT, SIGTERM and SIGXFSZ with signal(). It then puts the
// former handlers back without their flags, and Go dies of a signal whose handler lacks SA_ONSTACK.
// Restoring the flags afterwards would still lose a signal that comes during the compile. So NVRTC's
// own import of signal() is pointed at a function that does nothing. No other library is affected.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "loader.h"

static sighandler_t leave_handler(int number, sighandler_t handler) { return SIG_DFL; }

// Returns the value of an entry in a library's dynamic section, or 0.
static Elf64_Addr dynamic_value(const struct link_map *library, Elf64_Sxword tag) {
  for (const Elf64_Dyn *entry = library->l_ld; entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

// Redirects signal() in one table of relocations. glibc has made the tables' addresses absolute.
static int redirect(const struct link_map *library, Elf64_Sxword table_tag, Elf64_Sxword size_tag) {
  const Elf64_Sym *symbols = (const Elf64_Sym *)dynamic_value(library, DT_SYMTAB);
  const char *names = (const char *)dynamic_value(library, DT_STRTAB);
  const Elf64_Rela *relocations = (const Elf64_Rela *)dynamic_value(library, table_tag);
  const size_t count = dynamic_value(library, size_tag) / sizeof *relocations;
  const size_t page = sysconf(_SC_PAGESIZE);

  for (size_t i = 0; i < count; i++) {
    const Elf64_Xword info = relocations[i].r_info;
    const int imported = ELF64_R_TYPE(info) == R_X86_64_JUMP_SLOT || ELF64_R_TYPE(info) == R_X86_64_GLOB_DAT;
    if (!imported || strcmp(names + symbols[ELF64_R_SYM(info)].st_name, "signal") != 0) continue;
    const Elf64_Addr slot = library->l_addr + relocations[i].r_offset;
    if (mprotect((void *)(slot / page * page), page, PROT_READ | PROT_WRITE) != 0) return 0;
    *(void **)slot = (void *)leave_handler;
  }
  return 1;
}

int loader_protect_signals(void *compiler) {
  Dl_info info;
  struct link_map *library;
  if (!dladdr1(dlsym(compiler, "nvrtcCompileProgram"), &info, (void **)&library, RTLD_DL_LINKMAP)) return 0;
  return redirect(library, DT_JMPREL, DT_PLTRELSZ) && redirect(library, DT_RELA, DT_RELASZ);
}
