cmake_minimum_required(VERSION 3.22)
project(map_msgs)
include(../generate.cmake)
