cmake_minimum_required(VERSION 3.18)
project(jumar LANGUAGES CXX)

set(JUMAR_SANITIZE "" CACHE STRING "Sanitizers to build the machine with: address,undefined or thread")

find_package(Threads REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS native/*.cpp)
add_library(machine MODULE ${sources})
target_include_directories(machine PRIVATE native)
target_compile_features(machine PRIVATE cxx_std_17)
target_compile_options(machine PRIVATE -Wall -Wextra $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
target_link_libraries(machine PRIVATE Threads::Threads)
set_target_properties(machine PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .so UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# By default GCC copies and clears with x86's string instructions, which are slow to start.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(machine PRIVATE -mstringop-strategy=libcall)
endif()

if(JUMAR_SANITIZE)
  target_compile_options(machine PRIVATE -fsanitize=${JUMAR_SANITIZE} -fno-sanitize-recover=all -g -O1)
  target_link_options(machine PRIVATE -fsanitize=${JUMAR_SANITIZE})
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Knowing that nothing else is called from outside, the compiler makes the checks a fifth cheaper.
  target_compile_options(machine PRIVATE -flto)
  target_link_options(machine PRIVATE -flto -flto-partition=one
                      "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/abi/exports.map")
endif()

install(TARGETS machine DESTINATION jumar/machine)
