title: An event id makes a redelivered turn harmless
chart: conversation
steps:
  - {means: {intent: true}, event_id: m1, expect: {asked: category, duplicate: false}}
  - restart: true
  - {means: {intent: true}, event_id: m1, expect: {duplicate: true, silent: true}}
  - {means: {cancel: true}, event_id: m1, expect: {rejected: event_id_reused, state: COLLECTING}}
---
title: Each retry starts the next back-off within one advance
chart: conversation
form: {name: note, fields: {topic: {change: key}}, required: [topic]}
service: failure
steps:
  - means: {intent: true, fields: {topic: pumps}}
  - {advance: 15m29s, expect: {silent: true, gate: REQUEST_UNRESOLVED}}
  - {advance: 1s, expect: {gate: REQUEST_FAILED, requests: [], effects: {service_request: 1}}}
---
title: A turn can come between a delivery and its receipt
chart: conversation
form: {name: note, fields: {topic: {change: key}}, required: [topic]}
late: service_request
steps:
  - {means: {intent: true, fields: {topic: pumps}}, expect: {requests: []}}
  - {deliver: service_request, expect: {requests: [create], summaries: 0}}
  - means: {fields: {topic: valves}}
  - {receipt: success, effect: "request/main.1#service_request.1", expect: {summaries: 0}}
  - receipt: success
    effect: service_request
    expect: {summaries: 1, requests: [create, amend], request: {topic: valves}, said: valves}
---
title: A request that is found to have failed is not counted, and is sent again
chart: conversation
form: {name: note, fields: {topic: {change: key}}, required: [topic]}
steps:
  - {service: unknown, means: {intent: true, fields: {topic: pumps}}, expect: {requests: [create]}}
  - {receipt: failure, expect: {requests: [], request: {}}}
  - {service: success, advance: 30s, expect: {requests: [create], summaries: 1}}
---
title: A final failure is not retried
chart: conversation
form: {name: note, fields: {topic: {change: key}}, required: [topic]}
late: [service_request]
steps:
  - means: {intent: true, fields: {topic: pumps}}
  - {receipt: failure, effect: service_request, final: true, expect: {gate: REQUEST_FAILED}}
---
title: Text stays as it was typed, and a number is a number
chart: conversation
form:
  name: typed
  fields:
    a: {change: key}
    b: {change: key}
    c: {change: key}
    d: {change: key}
    e: {change: key}
    f: {change: key}
    phone: {change: minor, type: phone}
    price: {change: minor, type: number}
  required: [a]
  phone_region: CN
steps:
  - means:
      intent: true
      fields: {a: 007, b: no, c: 1.50, d: 11:30, e: 2027-01-04, f: true, phone: +8613800138000, price: 1.50}
    expect:
      request: {a: "007", b: "no", c: "1.50", d: "11:30", e: "2027-01-04", f: "true", phone: "+8613800138000", price: 1.5}
      fields: {a: 007, c: 1.50, f: true, price: 1.50}
---
title: An unknown effect that is delivered again reaches the service twice
chart: conversation
form: {name: note, fields: {topic: {change: key}}, required: [topic]}
service: unknown
steps:
  - means: {intent: true, fields: {topic: pumps}}
  - {deliver: "request/main.1#service_request.1", expect: {requests: [create, create]}}
  - {receipt: success, effect: service_request, expect: {summaries: 1}}
