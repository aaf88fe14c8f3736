# Copies the code out of a Markdown page. The text is never handled as a list, since CMake would
# take its semicolons and brackets for its own.

# Leaves a file that is already right untouched, so that nothing is compiled again.
function(write_if_changed path content)
  file(CONFIGURE OUTPUT ${path} CONTENT "@content@" @ONLY)
endfunction()

function(snake_case result text)
  string(TOLOWER "${text}" text)
  string(REGEX REPLACE "[^a-z0-9]+" "_" text "${text}")
  string(REGEX REPLACE "^_|_$" "" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# Writes each block of C++, C or Fortran to <folder>/<page>/<heading>, with _2, _3... for the later
# ones under a heading, and appends the paths to the list `written`. The extension tells the kind:
#
#   .cc   a C++ program, which has its own main
#   .txt  what that program prints: the text block that follows it directly
#   .inc  any other code
function(extract_blocks page folder)
  cmake_path(GET page STEM stem)
  snake_case(stem "${stem}")
  file(READ ${page} rest)
  string(APPEND rest "\n")
  set(heading top)
  set(names "")
  set(number 0)
  set(opened 0)  # The line of the fence, while inside a block
  set(program "")  # The program that has just ended, without its extension

  while(NOT rest STREQUAL "")
    string(FIND "${rest}" "\n" end)
    string(SUBSTRING "${rest}" 0 ${end} line)
    math(EXPR end "${end} + 1")
    string(SUBSTRING "${rest}" ${end} -1 rest)
    math(EXPR number "${number} + 1")

    if(NOT opened)
      if(line MATCHES "^ *``` *([^ `]*)[^`]*$")
        set(language "${CMAKE_MATCH_1}")
        set(opened ${number})
        set(code "")
      elseif(line MATCHES "[^ ]")
        set(program "")
        if(line MATCHES "^#+ (.*)")
          snake_case(heading "${CMAKE_MATCH_1}")
        endif()
      endif()
      continue()
    elseif(NOT line MATCHES "^ *``` *$")
      string(APPEND code "${line}\n")
      continue()
    endif()

    if(language STREQUAL "text" AND program)
      write_if_changed(${program}.txt "${code}")
      list(APPEND written ${program}.txt)
    endif()
    set(program "")

    if(language MATCHES "^(cpp|c\\+\\+|c|fortran)$")
      set(name ${heading})
      set(count 1)
      while(name IN_LIST names)
        math(EXPR count "${count} + 1")
        set(name ${heading}_${count})
      endwhile()
      list(APPEND names ${name})
      set(path ${folder}/${stem}/${name})
      math(EXPR first "${opened} + 1")
      set(origin "${first} \"${page}\"")
      if(language MATCHES "^c.." AND code MATCHES "(^|\n) *int main\\(")
        set(program ${path})
        string(APPEND path .cc)
        # Plans and errors quote lines. Those of a named program are the ones that a reader sees.
        if(code MATCHES "^// ([a-z0-9_]+\\.cc)[:\n]")
          set(origin "1 \"${CMAKE_MATCH_1}\"")
        endif()
      else()
        string(APPEND path .inc)
      endif()
      write_if_changed(${path} "#line ${origin}\n${code}")
      list(APPEND written ${path})
    endif()
    set(opened 0)
  endwhile()

  if(opened)
    message(FATAL_ERROR "${page}:${opened}: this block is never closed.")
  endif()
  set(written ${written} PARENT_SCOPE)
endfunction()
