# What several commands use.
add_subdirectory(analysis)
add_subdirectory(shard)

# One library for each command, with its own options and its own result.
foreach(command estimate run diagnose drill watch suite study plan merge)
  add_subdirectory(${command})
endforeach()
