include("${CMAKE_CURRENT_LIST_DIR}/../hip/hip-library.cmake")
_wavecc_add_library(rocprim rocprim hip::host roc::rocprim)
_wavecc_add_library(rocprim rocprim hip::device roc::rocprim_hip)
