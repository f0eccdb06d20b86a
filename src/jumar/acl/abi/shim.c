/* Carries C calls into Jumar's Python host API, starting an interpreter if the process has none.
 *
 * It needs no Python.h: the few functions that it uses are looked up at run time. The file that
 * includes it defines JUMAR_PYTHON, JUMAR_LIBPYTHON and JUMAR_PACKAGE_PARENT, and adds the stubs. */
#include <dlfcn.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <wchar.h>

enum { kMaxRank = 25 };

typedef struct Object Object;

/* `kinds` has a letter per argument: signed, unsigned, double, text, or 'a' for a shape, which takes two
 * words (pointer, count). `failure` is the result when Python cannot be reached. */
typedef struct {
  const char* name;
  const char* kinds;
  uint64_t failure;
  Object* callback;
} Function;

#define PYTHON_API(X)                                                       \
  X(int, Py_IsInitialized, (void))                                          \
  X(void, Py_InitializeEx, (int))                                           \
  X(void, Py_SetProgramName, (const wchar_t*))                              \
  X(wchar_t*, Py_DecodeLocale, (const char*, size_t*))                      \
  X(void*, PyEval_SaveThread, (void))                                       \
  X(void, PyEval_RestoreThread, (void*))                                    \
  X(int, PyGILState_Ensure, (void))                                         \
  X(void, PyGILState_Release, (int))                                        \
  X(void*, PyGILState_GetThisThreadState, (void))                           \
  X(void, PyThreadState_Clear, (void*))                                     \
  X(void, PyThreadState_DeleteCurrent, (void))                              \
  X(Object*, PyImport_ImportModule, (const char*))                          \
  X(Object*, PySys_GetObject, (const char*))                                \
  X(int, PySequence_Contains, (Object*, Object*))                           \
  X(int, PyList_Insert, (Object*, ssize_t, Object*))                        \
  X(Object*, PyObject_CallMethod, (Object*, const char*, const char*, ...)) \
  X(Object*, PyObject_CallObject, (Object*, Object*))                       \
  X(Object*, Py_BuildValue, (const char*, ...))                             \
  X(Object*, PyTuple_New, (ssize_t))                                        \
  X(int, PyTuple_SetItem, (Object*, ssize_t, Object*))                      \
  X(Object*, PyLong_FromLongLong, (long long))                              \
  X(Object*, PyLong_FromUnsignedLongLong, (unsigned long long))             \
  X(unsigned long long, PyLong_AsUnsignedLongLongMask, (Object*))           \
  X(Object*, PyFloat_FromDouble, (double))                                  \
  X(Object*, PyUnicode_DecodeFSDefault, (const char*))                      \
  X(void, PyErr_Print, (void))                                              \
  X(void, Py_DecRef, (Object*))

static struct {
#define DECLARE(result, name, parameters) result(*name) parameters;  // NOLINT(bugprone-macro-parentheses)
  PYTHON_API(DECLARE)
} py;

static pthread_once_t start_once = PTHREAD_ONCE_INIT;
static pthread_key_t thread_state;
static char start_error[1024];
static atomic_bool imported;

typedef union {
  double real;
  uint64_t word;
} Bits;

static uint64_t word_of(double real) { return (Bits){.real = real}.word; }
static double real_of(uint64_t word) { return (Bits){.word = word}.real; }

static bool fail_to_start(void) {
  (void)snprintf(start_error, sizeof start_error,
                 "Jumar cannot start Python: %s. Run `eval \"$(jumar env)\"` again.", dlerror());
  (void)fprintf(stderr, "%s\n", start_error);
  return false;
}

static bool load_python(void) {
  if (!dlsym(RTLD_DEFAULT, "Py_IsInitialized") && !dlopen(JUMAR_LIBPYTHON, RTLD_NOW | RTLD_GLOBAL)) {
    return fail_to_start();
  }
#define LOAD(result, name, parameters)            \
  *(void**)&py.name = dlsym(RTLD_DEFAULT, #name); \
  if (!py.name) return fail_to_start();
  PYTHON_API(LOAD)
  return true;
}

static Object* call_bridge(const char* method, const char* argument) {
  Object* bridge = py.PyImport_ImportModule("jumar.acl.abi.bridge");
  if (!bridge) return NULL;
  Object* result = py.PyObject_CallMethod(bridge, method, argument ? "s" : NULL, argument);
  py.Py_DecRef(bridge);
  return result;
}

/* The interpreter is never finalised, since destructors may still call in. It is only told of the end. */
static void finish(void) {
  if (!imported) return;
  int held = py.PyGILState_Ensure();
  if (!call_bridge("finish", NULL)) py.PyErr_Print();
  py.PyGILState_Release(held);
}

static void set_flag(const char* name) {
  int* flag = dlsym(RTLD_DEFAULT, name);
  if (flag) *flag = 1;
}

/* Leaves the program's locale and its Ctrl-C handler as they were. */
static void start_interpreter(void) {
  char* locale = strdup(setlocale(LC_CTYPE, NULL));
  struct sigaction interrupt;
  sigaction(SIGINT, NULL, &interrupt);
  set_flag("Py_IgnoreEnvironmentFlag");
  set_flag("Py_UTF8Mode");
  py.Py_SetProgramName(py.Py_DecodeLocale(JUMAR_PYTHON, NULL));
  py.Py_InitializeEx(0);
  py.Py_DecRef(py.PyImport_ImportModule("_signal"));
  sigaction(SIGINT, &interrupt, NULL);
  (void)setlocale(LC_CTYPE, locale);
  free(locale);

  Object* path = py.PySys_GetObject("path");
  Object* parent = py.PyUnicode_DecodeFSDefault(JUMAR_PACKAGE_PARENT);
  if (!py.PySequence_Contains(path, parent)) py.PyList_Insert(path, 0, parent);
  py.Py_DecRef(parent);
  py.PyEval_SaveThread();
  (void)atexit(finish);
}

static void drop_thread_state(void* state) {
  if (!py.Py_IsInitialized()) return;
  py.PyEval_RestoreThread(state);
  py.PyThreadState_Clear(state);
  py.PyThreadState_DeleteCurrent();
}

static void start(void) {
  if (!load_python()) return;
  pthread_key_create(&thread_state, drop_thread_state);
  if (!py.Py_IsInitialized()) start_interpreter();
}

static Object* shape_of(const int64_t* values, uint64_t count) {
  if (!values) return py.Py_BuildValue("");
  ssize_t size = count > kMaxRank ? 0 : (ssize_t)count; /* the callback refuses such a count */
  Object* shape = py.PyTuple_New(size);
  for (ssize_t i = 0; i < size; i++) py.PyTuple_SetItem(shape, i, py.PyLong_FromLongLong(values[i]));
  return shape;
}

// NOLINTBEGIN(performance-no-int-to-ptr)
static Object* argument_of(char kind, const uint64_t* word) {
  switch (kind) {
    case 'i':
      return py.PyLong_FromLongLong((long long)*word);
    case 'd':
      return py.PyFloat_FromDouble(real_of(*word));
    case 's':
      return *word ? py.PyUnicode_DecodeFSDefault((const char*)*word) : py.Py_BuildValue("");
    case 'a':
      return shape_of((const int64_t*)word[0], word[1]);
    default:
      return py.PyLong_FromUnsignedLongLong(*word);
  }
}
// NOLINTEND(performance-no-int-to-ptr)

static Object* call_python(Function* function, const uint64_t* words) {
  if (!function->callback) function->callback = call_bridge("callback", function->name);
  if (!function->callback) return NULL;
  imported = true;
  ssize_t count = (ssize_t)strlen(function->kinds);
  Object* arguments = py.PyTuple_New(count);
  for (ssize_t i = 0; i < count; i++) {
    py.PyTuple_SetItem(arguments, i, argument_of(function->kinds[i], words));
    words += function->kinds[i] == 'a' ? 2 : 1;
  }
  Object* result = py.PyObject_CallObject(function->callback, arguments);
  py.Py_DecRef(arguments);
  return result;
}

static uint64_t call_unwatched(Function* function, const uint64_t* words) {
  pthread_once(&start_once, start);
  if (start_error[0]) {
    return strcmp(function->name, "aclGetRecentErrMsg") ? function->failure : (uint64_t)start_error;
  }
  if (!py.Py_IsInitialized()) return function->failure;
  if (!py.PyGILState_GetThisThreadState()) {
    /* Kept until the thread ends: it holds the thread's context and message. */
    py.PyGILState_Ensure();
    pthread_setspecific(thread_state, py.PyEval_SaveThread());
  }
  int held = py.PyGILState_Ensure();
  Object* result = call_python(function, words);
  uint64_t word = result ? py.PyLong_AsUnsignedLongLongMask(result) : function->failure;
  if (!result) py.PyErr_Print();
  py.Py_DecRef(result);
  py.PyGILState_Release(held);
  return word;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__attribute__((weak)) void __lsan_disable(void);
__attribute__((weak)) void __lsan_enable(void);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* The first word is the address that the program called from. LeakSanitizer, if the program has it, is
 * kept from blaming the program for the interpreter's memory. */
static uint64_t call(Function* function, const uint64_t* words) {
  if (__lsan_disable) __lsan_disable();
  uint64_t word = call_unwatched(function, words);
  if (__lsan_enable) __lsan_enable();
  return word;
}

/* What every library of operators calls; the built-in ones have no `library`. Exported libraries outlive
 * an upgrade, so its name and parameters must never change. */
int32_t jumarCallExported(const void* caller, const char* library, const char* name, const uint64_t* words) {
  static Function function = {"jumarCallExported", "ussu", JUMAR_INNER_ERROR, NULL};
  return (int32_t)call(
      &function, (const uint64_t[]){(uint64_t)caller, (uint64_t)library, (uint64_t)name, (uint64_t)words});
}
