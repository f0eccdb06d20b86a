/* Each case is faulty, and right when a second argument is given. It compiles as C and as C++. */
#include "aclnnop/aclnn_abs.h"
#include "aclnnop/aclnn_reduce_sum.h"
#include "expect.h"

enum { kBytes = 32 };
static int fixed;
static aclrtStream first, second;
static float* pinned;
static void *x, *y;

static aclTensor* floats(void* address, int64_t count) {
  return aclCreateTensor(&count, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, &count, 1, address);
}

static aclOpExecutor* magnitudes(void* from, void* to) {
  uint64_t size;
  aclOpExecutor* executor;
  OKAY(aclnnAbsGetWorkspaceSize(floats(from, 8), floats(to, 8), &size, &executor));
  return executor;
}

static void streams(void) {
  OKAY(aclrtMemsetAsync(x, kBytes, 0, kBytes, first));
  if (fixed) {
    aclrtEvent done;
    OKAY(aclrtCreateEvent(&done) || aclrtRecordEvent(done, first) || aclrtStreamWaitEvent(second, done));
  }
  OKAY(aclnnAbs(NULL, 0, magnitudes(x, y), second));
}

static void copy(void) {
  OKAY(aclrtMemsetAsync(x, kBytes, 0, kBytes, first));
  if (fixed) OKAY(aclrtSynchronizeStream(first));
  OKAY(aclrtMemcpy(pinned, kBytes, x, kBytes, ACL_MEMCPY_DEVICE_TO_HOST));
}

static void download(void) {
  OKAY(aclrtMemset(x, kBytes, 0, kBytes));
  OKAY(aclrtMemcpyAsync(pinned, kBytes, x, kBytes, ACL_MEMCPY_DEVICE_TO_HOST, first));
  if (fixed) OKAY(aclrtSynchronizeStream(first));
  EXPECT(pinned[3] == 0);
}

static void upload(void) {
  OKAY(aclrtMemcpyAsync(x, kBytes, pinned, kBytes, ACL_MEMCPY_HOST_TO_DEVICE, first));
  if (fixed) OKAY(aclrtSynchronizeStream(first));
  pinned[3] = 1;
}

static void unwritten(void) {
  if (fixed) OKAY(aclrtMemset(x, kBytes, 0, kBytes));
  OKAY(aclnnAbs(NULL, 0, magnitudes(x, y), first) || aclrtSynchronizeStream(first));
  OKAY(aclrtMemcpy(pinned, kBytes, y, kBytes, ACL_MEMCPY_DEVICE_TO_HOST));
}

static void tainted(void) {
  const int64_t axis = 0;
  uint64_t size;
  aclOpExecutor* sum;
  OKAY(aclrtMemset(x, kBytes, 0, fixed ? kBytes : 20));
  OKAY(aclnnReduceSumGetWorkspaceSize(floats(x, 8), aclCreateIntArray(&axis, 1), true, ACL_FLOAT, floats(y, 1),
                                      &size, &sum));
  OKAY(aclnnReduceSum(NULL, 0, sum, first) || aclrtSynchronizeStream(first));
  OKAY(aclrtMemcpy(pinned, kBytes, y, 4, ACL_MEMCPY_DEVICE_TO_HOST));
}

static void overrun(void) {
  OKAY(aclrtMemset(x, kBytes, 0, kBytes));
  uint64_t size;
  aclOpExecutor* executor;
  const int64_t count = fixed ? 8 : 9;
  OKAY(aclnnAbsGetWorkspaceSize(floats(x, count), floats(y, count), &size, &executor));
  OKAY(aclnnAbs(NULL, 0, executor, first));
}

static void pointer(void) {
  volatile float* numbers = fixed ? pinned : (float*)x;
  numbers[2] = 1;
}

#define CASE(name) \
  if (!strcmp(argv[1], #name)) name()

int main(int argc, char** argv) {
  fixed = argc > 2;
  OKAY(aclInit(NULL) || aclrtSetDevice(0));
  OKAY(aclrtCreateStream(&first));
  OKAY(aclrtCreateStream(&second));
  OKAY(aclrtMallocHost((void**)&pinned, kBytes));
  OKAY(aclrtMalloc(&x, kBytes, ACL_MEM_MALLOC_HUGE_FIRST));
  OKAY(aclrtMalloc(&y, kBytes, ACL_MEM_MALLOC_HUGE_FIRST));
  CASE(streams);
  CASE(copy);
  CASE(download);
  CASE(upload);
  CASE(unwritten);
  CASE(tainted);
  CASE(overrun);
  CASE(pointer);
  OKAY(aclrtSynchronizeDevice());
  puts("done");
  return 0;
}
