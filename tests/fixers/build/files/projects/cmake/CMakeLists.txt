cmake_minimum_required(VERSION 3.0)
project(twice CXX)
set(CMAKE_CXX_STANDARD 14)
add_definitions(-D_GLIBCXX_USE_CXX11_ABI=0)

find_package(Torch REQUIRED)

add_library(twice SHARED twice.cpp)
target_include_directories(twice PRIVATE ${TORCH_INCLUDE_DIRS})
target_link_libraries(twice torch_cpu c10 nvToolsExt)
