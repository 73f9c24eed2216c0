# Looks for everything before it fails, so that one message names all that the system lacks.
set(headrace_missing "")
if(NOT CMAKE_CXX_COMPILER_LOADED)
  list(APPEND headrace_missing g++)
endif()

# headrace_need(<Debian's package> PACKAGE <name> <arguments of find_package>)
# headrace_need(<Debian's package> MODULES <name> <modules of pkg-config>) makes PkgConfig::<name>.
# headrace_need(<Debian's package> HEADER <name> <header>) makes deps::<name>.
macro(headrace_need package kind name)
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    # Only the compiler knows where the system keeps its libraries.
  elseif("${kind}" STREQUAL "PACKAGE")
    find_package(${name} ${ARGN} QUIET)
  elseif("${kind}" STREQUAL "MODULES")
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${ARGN})
  else()
    find_path(${name}_INCLUDE_DIR ${ARGN})
    set(${name}_FOUND ${${name}_INCLUDE_DIR})
    add_library(deps::${name} INTERFACE IMPORTED)
    target_include_directories(deps::${name} INTERFACE ${${name}_INCLUDE_DIR})
  endif()
  if(NOT ${name}_FOUND)
    list(APPEND headrace_missing ${package})
  endif()
endmacro()

function(headrace_report_missing)
  if(NOT headrace_missing)
    return()
  endif()
  if(NOT CMAKE_CXX_COMPILER_LOADED OR NOT PkgConfig_FOUND)
    set(caveat " Libraries are found through g++ and pkg-config, so you may have some already.")
  endif()
  list(SORT headrace_missing)
  list(JOIN headrace_missing " " packages)
  # CMake does not wrap an indented line, so the command can be pasted.
  message(FATAL_ERROR
    "Headrace needs system packages that are missing or too old.${caveat} On Debian or Ubuntu:\n"
    "  sudo apt-get install ${packages}\n"
    "Those of Debian 12 and Ubuntu 24.04 are new enough. On another system, or without root, "
    "`make wheel` in a checkout builds a wheel with micromamba, mamba or conda alone.")
endfunction()
