# 70 web hosts write their metrics to 10 TSDB nodes, three each.
fanout: 3
consumers:
  tsdb-01: {}
  tsdb-02: {}
  tsdb-03: {}
  tsdb-04: {}
  tsdb-05: {}
  tsdb-06: {}
  tsdb-07: {}
  tsdb-08: {}
  tsdb-09: {}
  tsdb-10: {}
producers: [
  web-01, web-02, web-03, web-04, web-05, web-06, web-07, web-08, web-09, web-10,
  web-11, web-12, web-13, web-14, web-15, web-16, web-17, web-18, web-19, web-20,
  web-21, web-22, web-23, web-24, web-25, web-26, web-27, web-28, web-29, web-30,
  web-31, web-32, web-33, web-34, web-35, web-36, web-37, web-38, web-39, web-40,
  web-41, web-42, web-43, web-44, web-45, web-46, web-47, web-48, web-49, web-50,
  web-51, web-52, web-53, web-54, web-55, web-56, web-57, web-58, web-59, web-60,
  web-61, web-62, web-63, web-64, web-65, web-66, web-67, web-68, web-69, web-70,
  ]
