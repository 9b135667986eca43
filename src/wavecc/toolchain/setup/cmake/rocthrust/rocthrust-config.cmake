include("${CMAKE_CURRENT_LIST_DIR}/../hip/hip-library.cmake")
_wavecc_add_library(rocthrust thrust hip::device roc::rocthrust)
