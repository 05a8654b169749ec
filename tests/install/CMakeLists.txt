# A user's project, which test_install.py builds against an installation.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

find_package(fibril 0.1 REQUIRED)
add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE fibril::fibril)
