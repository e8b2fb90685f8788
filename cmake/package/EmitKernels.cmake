# The build step of kverify_add_kernels. Takes KVERIFY, SOURCES, NAMES, OPTIONS and FOLDER.
cmake_minimum_required(VERSION 3.22)

function(run_kverify)
  execute_process(COMMAND "${KVERIFY}" ${ARGN} RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "kverify ${ARGV0} failed with status ${status}")
  endif()
endfunction()

function(escape_for_make variable)
  string(REGEX REPLACE "([ #])" "\\\\\\1" escaped "${${variable}}")
  string(REPLACE "$" "$$" escaped "${escaped}")
  set(${variable} "${escaped}" PARENT_SCOPE)
endfunction()

# Several calls for one target share its folder, and may run at once.
list(GET NAMES 0 first)
set(report_file "${FOLDER}/${first}.json")

file(MAKE_DIRECTORY "${FOLDER}")
run_kverify(verify --quiet --cert-dir "${FOLDER}/certificates" "--report=json=${report_file}" ${OPTIONS} ${SOURCES})
file(READ "${report_file}" report)

set(rule "${FOLDER}/${first}.cu")
escape_for_make(rule)
string(APPEND rule ":")

string(JSON count LENGTH "${report}" kernels)
math(EXPR last "${count} - 1")
foreach(index RANGE ${last})
  string(JSON kernel GET "${report}" kernels ${index})
  string(JSON name GET "${kernel}" name)
  string(JSON certificate GET "${kernel}" certificate)
  if(NOT name IN_LIST NAMES)
    message(FATAL_ERROR "kverify_add_kernels did not expect a kernel named ${name}, or not twice; SET takes no lists")
  endif()
  list(REMOVE_ITEM NAMES ${name})
  # The folder is the build's own, so edits there do not last.
  run_kverify(emit "${certificate}" --force -o "${FOLDER}/${name}.cu")
  run_kverify(emit "${certificate}" --force -o "${FOLDER}/${name}.h" --emit header)

  string(JSON path GET "${kernel}" file)
  string(JSON imports LENGTH "${kernel}" imports)
  foreach(import RANGE ${imports})
    escape_for_make(path)
    string(APPEND rule " ${path}")
    if(import LESS imports)
      string(JSON path GET "${kernel}" imports ${import})
    endif()
  endforeach()
endforeach()
file(WRITE "${FOLDER}/${first}.d" "${rule}\n")
