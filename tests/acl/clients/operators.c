/* Optional tensors, several outputs, a string and a list of outputs, from C. It prints what Python loaded. */
#define _GNU_SOURCE
#include <dlfcn.h>

#include "aclnn/opdev/op_errno.h"
#include "aclnn_util.h"
#include "aclnnop/aclnn_gelu_mul.h"
#include "aclnnop/aclnn_layer_norm.h"
#include "aclnnop/aclnn_split_tensor.h"
#include "expect.h"

static uint64_t size;
static aclOpExecutor* executor;
static float* memory;

static aclTensor* row(int64_t length, int64_t offset) {
  const int64_t shape[] = {1, length};
  return aclCreateTensor(shape, 2, ACL_FLOAT, NULL, offset, ACL_FORMAT_ND, shape, 2, memory);
}

int main(void) {
  float values[7] = {9, 11};
  const int64_t two = 2;
  OKAY(aclInit(NULL));
  OKAY(aclrtSetDevice(0));
  OKAY(aclrtMalloc((void**)&memory, sizeof values, ACL_MEM_MALLOC_HUGE_FIRST));
  OKAY(aclrtMemcpy(memory, sizeof values, values, sizeof values, ACL_MEMCPY_HOST_TO_DEVICE));
  aclTensor* x = row(2, 0);
  aclTensor* y = row(2, 2);
  aclTensor* mean = row(1, 4);
  const aclTensor* parts[] = {row(1, 6), row(1, 5)};
  aclIntArray* shape = aclCreateIntArray(&two, 1);
  aclTensorList* list = aclCreateTensorList(parts, 2);

  FAILS(aclnnLayerNormGetWorkspaceSize(x, shape, NULL, NULL, 0, NULL, mean, NULL, &size, &executor),
        ACLNN_ERR_PARAM_NULLPTR, "out is null");
  OKAY(aclnnLayerNormGetWorkspaceSize(x, shape, NULL, NULL, 0, y, mean, NULL, &size, &executor));
  OKAY(aclnnLayerNorm(NULL, size, executor, NULL));
  OKAY(aclnnSplitTensorGetWorkspaceSize(y, 1, -1, list, &size, &executor));
  OKAY(aclnnSplitTensor(NULL, size, executor, NULL));
  char mode[] = "cubic";
  FAILS(aclnnGeluMulGetWorkspaceSize(x, mode, mean, &size, &executor), ACLNN_ERR_PARAM_INVALID, "'cubic'");
  OKAY(aclrtSynchronizeDevice());
  OKAY(aclrtMemcpy(values, sizeof values, memory, sizeof values, ACL_MEMCPY_DEVICE_TO_HOST));
  EXPECT(values[2] == -1 && values[3] == 1 && values[4] == 10 && values[5] == 1 && values[6] == -1);

  int (*enter)(void) = NULL;
  int (*run)(const char*) = NULL;
  *(void**)&enter = dlsym(RTLD_DEFAULT, "PyGILState_Ensure");
  *(void**)&run = dlsym(RTLD_DEFAULT, "PyRun_SimpleString");
  enter();
  return run("import sys; print(*(name.removeprefix('jumar.acl.operators.') for name in sys.modules))");
}
