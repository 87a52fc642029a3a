consumers: [{id: "a[1:3]", zone: a}, {id: "b[1:3]", zone: b}, {id: "c[1:3]", zone: c}]
producers: [{id: "web[01:20]", zone: a}, {id: "web[21:40]", zone: b}]
