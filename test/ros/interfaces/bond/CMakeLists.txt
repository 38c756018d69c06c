cmake_minimum_required(VERSION 3.22)
project(bond)
include(../generate.cmake)
