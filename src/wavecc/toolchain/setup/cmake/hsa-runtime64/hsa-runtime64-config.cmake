include("${CMAKE_CURRENT_LIST_DIR}/../hip/hip-sdk.cmake")
_wavecc_add_runtime(hsa-runtime64::hsa-runtime64 hsa-runtime64)
