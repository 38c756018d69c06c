cmake_minimum_required(VERSION 3.22)
project(nav2_msgs)
include(../generate.cmake)
