faultline_library(report
  catalogue.cpp
  collectives.cpp
  colorizer.cpp
  decision.cpp
  drill.cpp
  estimate.cpp
  history.cpp
  html/causes.cpp
  html/cluster_page.cpp
  html/drill_page.cpp
  html/page.cpp
  html/run_page.cpp
  html/study_page.cpp
  html/suite_page.cpp
  html/timeline.cpp
  json.cpp
  junit.cpp
  metrics.cpp
  plan.cpp
  printable.cpp
  progress.cpp
  study.cpp
  suite_json.cpp
  suite_text.cpp
  tables.cpp
  terminal.cpp
  trace.cpp
  wording.cpp)
target_link_libraries(faultline_report PUBLIC faultline::diagnose faultline::drill faultline::merge faultline::watch
                      PRIVATE prometheus-cpp::core)
# Nothing here is hot, and the JSON library's templates are slow to optimise.
target_compile_options(faultline_report PRIVATE $<$<CONFIG:Release>:-O1>)

find_file(FAULTLINE_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js DOC "Chart.js 3, from libjs-chart.js")
if(FAULTLINE_CHART_JS)
  faultline_embed(faultline_report kPageScript ${FAULTLINE_CHART_JS} html/charts.js html/heat.js html/main.js)
else()
  message(STATUS "Chart.js was not found, so reports have their verdicts and tables, but no charts")
  faultline_embed(faultline_report kPageScript html/no_charts.js)
endif()
faultline_embed(faultline_report kPageStyle html/page.css)
