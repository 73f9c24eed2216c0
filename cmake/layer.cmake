# headrace_layer(<name> USES <targets> BUILT_ON <targets>)
#
# Makes the static library headrace_<name> from src/<name>. Its headers are reachable, as
# "<name>/x.h", through an include folder of its own, so a layer that includes one which it does not
# USE fails to compile. BUILT_ON libraries stay private to the layer.
function(headrace_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;BUILT_ON")
  set(folder ${PROJECT_SOURCE_DIR}/src/${name})
  set(headers ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${folder} ${headers}/${name} SYMBOLIC)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(headrace_${name} STATIC ${sources})
  set_property(GLOBAL APPEND PROPERTY HEADRACE_LAYERS headrace_${name})
  target_include_directories(headrace_${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${headers}>)
  target_link_libraries(headrace_${name} PUBLIC ${arg_USES} PRIVATE ${arg_BUILT_ON})
endfunction()
