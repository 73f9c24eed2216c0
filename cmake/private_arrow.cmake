# The Arrow of a build by pip. The package carries a renamed copy of the one in the pyarrow that pip
# installs for the build, and so works beside any pyarrow. See private_arrow.py.
execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import pyarrow; print(pyarrow.__version__, end='')"
  OUTPUT_VARIABLE pyarrow_version COMMAND_ERROR_IS_FATAL ANY)
if(NOT wheel_arrow OR NOT pyarrow_version MATCHES "^25\\.")
  message(FATAL_ERROR "The build copies Arrow from PyPI's wheel of pyarrow 25, and this is "
    "another: ${pyarrow_version} in ${pyarrow_folder}. Leave out --no-build-isolation: pip then "
    "fetches that wheel for the build alone, and your pyarrow stays as it is.")
endif()

find_program(patchelf patchelf REQUIRED NO_CACHE)
set(private_arrow ${PROJECT_BINARY_DIR}/arrow-${pyarrow_version})
set(private_arrow_command ${Python_EXECUTABLE} ${CMAKE_CURRENT_LIST_DIR}/private_arrow.py
  ${private_arrow} --nm=${CMAKE_NM} --strip=${CMAKE_STRIP} --patchelf=${patchelf})
if(NOT EXISTS ${private_arrow}/symbols.txt)
  execute_process(COMMAND ${private_arrow_command} COMMAND_ERROR_IS_FATAL ANY)
endif()

set_target_properties(deps::arrow PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES ${private_arrow}/include
  INTERFACE_LINK_LIBRARIES ${private_arrow}/link/libheadrace_arrow.so)
set_target_properties(deps::parquet PROPERTIES
  INTERFACE_LINK_LIBRARIES "${private_arrow}/link/libheadrace_parquet.so;deps::arrow")
install(DIRECTORY ${private_arrow}/lib DESTINATION headrace)
install(DIRECTORY ${private_arrow}/licenses/ DESTINATION ${SKBUILD_METADATA_DIR}/licenses/arrow)

# Otherwise a binary would export the inline functions and type information of Arrow's headers.
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: PyInit_*; local: *; };\n")

# Installs a program or a module into a folder of the package, bound to the private Arrow.
function(headrace_install_in_package target folder)
  file(RELATIVE_PATH libraries /${folder} /headrace/lib)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN/${libraries})
  target_link_options(${target} PRIVATE LINKER:--version-script=${PROJECT_BINARY_DIR}/exports.map)
  install(TARGETS ${target} DESTINATION ${folder})
  # This follows the installation, because `strip` damages a file that patchelf has changed.
  list(JOIN private_arrow_command "]] [[" command)
  install(CODE "execute_process(COMMAND [[${command}]]
    \"--bind=\${CMAKE_INSTALL_PREFIX}/${folder}/$<TARGET_FILE_NAME:${target}>\"
    COMMAND_ERROR_IS_FATAL ANY)")
endfunction()
