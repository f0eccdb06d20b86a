/* The runtime from plain C. The first argument names what to try. */
#define _POSIX_C_SOURCE 200809L
#include <locale.h>
#include <pthread.h>
#include <signal.h>

#include "aclnnop/aclnn_mul.h"
#include "expect.h"

enum { kThreads = 4, kRounds = 40 };

static void* square_repeatedly(void* seed) {
  aclrtStream stream = NULL;
  void* memory = NULL;
  const int64_t shape[] = {1};
  OKAY(aclrtSetDevice(0));
  OKAY(aclrtCreateStream(&stream) | aclrtMalloc(&memory, 4, ACL_MEM_MALLOC_HUGE_FIRST));
  aclTensor* x = aclCreateTensor(NULL, 0, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, NULL);
  for (int32_t value = *(int*)seed; value < *(int*)seed + kRounds; value++) {
    uint64_t size = 0;
    aclOpExecutor* executor = NULL;
    int32_t square = 0;
    char words[32];
    FAILS(aclInitTensor(x, shape, 1, ACL_INT32, NULL, 0, ACL_FORMAT_ND, shape, 25 + value, memory), 161002,
          (snprintf(words, sizeof words, "storageDimsNum %d;", 25 + value), words));
    OKAY(aclInitTensor(x, shape, 1, ACL_INT32, NULL, 0, ACL_FORMAT_ND, shape, 1, memory));
    OKAY(aclrtMemcpyAsync(memory, 4, &value, 4, ACL_MEMCPY_HOST_TO_DEVICE, stream));
    OKAY(aclnnInplaceMulGetWorkspaceSize(x, x, &size, &executor));
    OKAY(aclnnInplaceMul(NULL, size, executor, stream));
    OKAY(aclrtSynchronizeStream(stream));
    OKAY(aclrtMemcpy(&square, 4, memory, 4, ACL_MEMCPY_DEVICE_TO_HOST));
    EXPECT(square == value * value);
  }
  OKAY(aclDestroyTensor(x) | aclrtFree(memory) | aclrtDestroyStream(stream));
  OKAY(aclrtResetDevice(0));
  return NULL;
}

static void* initialise(void* unused) {
  OKAY(aclInit(NULL));
  return unused;
}

/* Even the first call comes from a thread, which then ends. */
static void threads(void) {
  pthread_t workers[kThreads];
  int seeds[kThreads];
  pthread_create(workers, NULL, initialise, NULL);
  pthread_join(workers[0], NULL);
  for (int i = 0; i < kThreads; i++) {
    seeds[i] = 1 + (1000 * i);
    pthread_create(workers + i, NULL, square_repeatedly, seeds + i);
  }
  for (int i = 0; i < kThreads; i++) pthread_join(workers[i], NULL);
  OKAY(aclFinalize());
}

static void runtime(void) {
  uint32_t count = 0;
  aclrtEvent event = NULL;
  float milliseconds = -1;
  struct sigaction interrupt;
  (void)signal(SIGINT, SIG_DFL);
  OKAY(aclInit(NULL));
  FAILS(aclInit(NULL), ACL_ERROR_REPEAT_INITIALIZE, "already initialised");
  EXPECT(aclGetRecentErrMsg() == NULL);
  FAILS(aclrtSetDevice(-1), ACL_ERROR_RT_INVALID_DEVICEID, "no device -1");
  FAILS(aclrtGetDeviceCount(NULL), ACL_ERROR_INVALID_PARAM, "count is null");
  OKAY(aclrtGetDeviceCount(&count) | aclrtSetDevice(0));
  OKAY(aclrtCreateEvent(&event));
  FAILS(aclrtEventElapsedTime(&milliseconds, event, event), ACL_ERROR_RT_INTERNAL_ERROR, "Record");
  OKAY(aclrtRecordEvent(event, NULL));
  OKAY(aclrtSynchronizeEvent(event));
  OKAY(aclrtEventElapsedTime(&milliseconds, event, event));
  EXPECT(count == 16 && milliseconds == 0 && !strncmp(aclrtGetSocName(), "Ascend950", 9));
  EXPECT(aclFloatToFloat16(-1.5F) == 0xBE00 && aclFloatToFloat16(1e9F) == 0x7C00);
  EXPECT(aclFloat16ToFloat(0xBE00) == -1.5F && aclDataTypeSize(ACL_BF16) == 2);
  OKAY(aclrtDestroyEvent(event) | aclrtResetDevice(0));
  OKAY(aclFinalize());
  sigaction(SIGINT, NULL, &interrupt);
  EXPECT(interrupt.sa_handler == SIG_DFL && !strcmp(setlocale(LC_CTYPE, NULL), "C"));
}

static void careless(void) {
  void* twice = NULL;
  void* leaked = NULL;
  OKAY(aclInit(NULL));
  OKAY(aclrtSetDevice(0));
  aclrtMalloc(&twice, 64, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtFree(twice);
  aclrtMalloc(&leaked, 64, ACL_MEM_MALLOC_HUGE_FIRST); /* leaked */
  aclrtFree(twice);                                    /* freed again */
  OKAY(aclFinalize());
}

static void leaky(void) {
  void* block = NULL;
  OKAY(aclInit(NULL));
  OKAY(aclrtSetDevice(0));
  OKAY(aclrtMallocHost(&block, 8));
  OKAY(aclrtMallocHost(&block, 8));
  OKAY(aclFinalize());
}

int main(int argc, char** argv) {
  EXPECT(argc == 2);
  if (!strcmp(argv[1], "threads")) threads();
  if (!strcmp(argv[1], "runtime")) runtime();
  if (!strcmp(argv[1], "careless")) careless();
  if (!strcmp(argv[1], "leaky")) leaky();
  puts("done");
}
