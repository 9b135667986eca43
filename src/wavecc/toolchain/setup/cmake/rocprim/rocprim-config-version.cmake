set(_header rocprim/rocprim_version.hpp)
set(_macro ROCPRIM_VERSION)
include("${CMAKE_CURRENT_LIST_DIR}/../hip/library-version.cmake")
