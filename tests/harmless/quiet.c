// Programs that split nothing, and that count on being alone in their process.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char* argument;
static atomic_bool is_done;

static void start(void) {
  int provided = 0;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
}

static void exchange(int bytes) {
  static char sent[1 << 20], received[1 << 20];
  MPI_Request request;
  MPI_Irecv(received, bytes, MPI_BYTE, 0, 0, MPI_COMM_SELF, &request);
  MPI_Send(sent, bytes, MPI_BYTE, 0, 0, MPI_COMM_SELF);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void list_links(const char* label, const char* folder) {
  DIR* listing = opendir(folder);
  for (const struct dirent* entry; (entry = readdir(listing)) != NULL;) {
    char target[256] = "";
    (void)!readlinkat(dirfd(listing), entry->d_name, target, sizeof target - 1);
    if (entry->d_name[0] != '.') printf("%s %s\n", label, target);
  }
  closedir(listing);
}

static int is_sluices(const void* address) {
  Dl_info place;
  return dladdr(address, &place) != 0 && strstr(place.dli_fname, "sluice") != NULL;
}

// Prints each import of another library that leads into Sluice.
static int list_imports(struct dl_phdr_info* file, size_t size, void* unused) {
  (void)size, (void)unused;
  ElfW(Addr) tags[DT_NUM] = {0};
  for (int i = 0; i < file->dlpi_phnum && strstr(file->dlpi_name, "sluice") == NULL; ++i) {
    if (file->dlpi_phdr[i].p_type != PT_DYNAMIC) continue;
    const ElfW(Dyn)* entry = (const ElfW(Dyn)*)(file->dlpi_addr + file->dlpi_phdr[i].p_vaddr);
    for (; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag < DT_NUM) tags[entry->d_tag] = entry->d_un.d_val;
    }
  }
  const int tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
  for (int t = 0; t < 2 && tags[DT_SYMTAB] > file->dlpi_addr; ++t) {
    const ElfW(Rela)* relocations = (const ElfW(Rela)*)tags[tables[t][0]];
    for (size_t i = 0; i < tags[tables[t][1]] / sizeof *relocations; ++i) {
      const ElfW(Sym)* symbol =
          (const ElfW(Sym)*)tags[DT_SYMTAB] + ELF64_R_SYM(relocations[i].r_info);
      if (symbol->st_name == 0 || symbol->st_shndx != SHN_UNDEF) continue;
      if (is_sluices(*(void**)(file->dlpi_addr + relocations[i].r_offset))) {
        printf("import %s\n", (const char*)tags[DT_STRTAB] + symbol->st_name);
      }
    }
  }
  return 0;
}

static int count_loads(struct dl_phdr_info* file, size_t size, void* count) {
  (void)size;
  *(unsigned long long*)count = file->dlpi_adds + file->dlpi_subs;
  return 1;
}

static void footprint(void) {
  unsigned long long before = 0, after = 0;
  start();
  dl_iterate_phdr(count_loads, &before);
  exchange(8);
  dlopen("libBrokenLocale.so.1", RTLD_LAZY);
  exchange(1 << 20);
  dl_iterate_phdr(count_loads, &after);
  printf("loads %llu\n", after - before);
  list_links("thread", "/proc/self/task");
  list_links("descriptor", "/proc/self/fd");
  dl_iterate_phdr(list_imports, NULL);
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action;
    Dl_info place = {.dli_fname = ""};
    if (sigaction(signal, NULL, &action) != 0 || action.sa_handler == SIG_DFL) continue;
    dladdr((void*)action.sa_handler, &place);
    printf("signal %d %s\n", signal, place.dli_fname);
  }
  fflush(stdout);
  (void)!system("grep -h '^lock:' /proc/$PPID/fdinfo/* | sed 's/.*/lock/'");
  MPI_Finalize();
}

static void save_and_die(int number) {
  (void)!write(STDOUT_FILENO, "saved\n", 6);
  signal(number, SIG_DFL);
  raise(number);
}

// As a library does that leaves the program's own handler alone.
static void polite_checkpoint(void) {
  start();
  struct sigaction found;
  sigaction(SIGTERM, NULL, &found);
  if (found.sa_handler == SIG_DFL) signal(SIGTERM, save_and_die);
  raise(SIGTERM);
}

static void say_goodbye(void) { puts("ended"); }

static void main_thread_leaves(void) {
  start();
  atexit(say_goodbye);
  MPI_Finalize();
  pthread_exit(NULL);
}

static void reuses_descriptors(void) {
  start();
  const int file = open(argument, O_WRONLY | O_CREAT | O_APPEND, 0600);
  for (int descriptor = 3; descriptor < 64; ++descriptor) {
    char path[32], target[64] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    (void)!readlink(path, target, sizeof target - 1);
    if (strstr(target, "pipe:") != NULL || strstr(target, "memfd:") != NULL) dup2(file, descriptor);
  }
  _exit(0);
}

static void* keep_calling(void* unused) {
  while (!is_done) exchange(8);
  return unused;
}

// The plugin's constructor makes a call too, while it holds the loader's lock.
static void loads_beside_calls(void) {
  start();
  pthread_t thread;
  exchange(8);
  pthread_create(&thread, NULL, keep_calling, NULL);
  const void* plugin = dlopen(argument, RTLD_NOW);
  is_done = 1;
  pthread_join(thread, NULL);
  MPI_Finalize();
  puts(plugin != NULL ? "ended" : dlerror());
}

static void* keep_loading(void* unused) {
  while (!is_done) dlclose(dlopen(argument, RTLD_NOW));
  return unused;
}

static void loads_beside_init(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, keep_loading, NULL);
  start();
  is_done = 1;
  pthread_join(thread, NULL);
  MPI_Finalize();
  puts("ended");
}

static int find_sealed_part(struct dl_phdr_info* program, size_t size, void* found) {
  (void)size;
  for (int i = 0; i < program->dlpi_phnum; ++i) {
    const ElfW(Phdr)* segment = &program->dlpi_phdr[i];
    if (segment->p_type != PT_GNU_RELRO) continue;
    ((char**)found)[0] = (char*)(program->dlpi_addr + segment->p_vaddr);
    ((char**)found)[1] = ((char**)found)[0] + segment->p_memsz;
  }
  return 1;
}

// A tool that wraps functions opens the table of imports once, and writes to it later.
static void opens_its_imports(void) {
  char* sealed[2] = {NULL, NULL};
  dl_iterate_phdr(find_sealed_part, sealed);
  char* const page = sealed[0] - (size_t)sealed[0] % sysconf(_SC_PAGESIZE);
  mprotect(page, sealed[1] - page, PROT_READ | PROT_WRITE);
  start();
  for (volatile char* byte = sealed[0]; byte < sealed[1]; ++byte) *byte = *byte;
  MPI_Finalize();
  puts("ended");
}

#ifdef PLUGIN
__attribute__((constructor)) static void call_from_constructor(void) {
  int value = 0;
  usleep(100000);
  MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
}
#endif

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } scenarios[] = {{"footprint", footprint},
                   {"polite_checkpoint", polite_checkpoint},
                   {"main_thread_leaves", main_thread_leaves},
                   {"reuses_descriptors", reuses_descriptors},
                   {"loads_beside_calls", loads_beside_calls},
                   {"loads_beside_init", loads_beside_init},
                   {"opens_its_imports", opens_its_imports}};
  argument = argv[argc - 1];
  for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; ++i) {
    if (strcmp(scenarios[i].name, argv[1]) == 0) scenarios[i].run();
  }
}
