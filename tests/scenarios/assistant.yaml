title: Expectations follow the form that a step names
chart: conversation
form: shop.yaml
steps:
  - {means: {form: refund, fields: {order: A1}}, expect: {asked: amount, confirming: false}}
  - means: {form: status, fields: {order: B2}}
    expect: {lookup: {order: B2}, fields: {order: B2}, said: Order B2 is <status>., requests: []}
  - {means: {fields: {amount: 20}}, expect: {confirming: true, fields: {order: A1}}}
  - means: {form: refund, confirmed: true}
    expect: {state: SUMMARIZED, request: {order: A1, amount: 20}, requests: [create]}
---
title: A rejection is not retried, and its result names the fields to ask for again
chart: conversation
form: shop.yaml
steps:
  - means: {form: refund, fields: {order: A1, amount: 20}}
  - means: {confirmed: true}
    service: rejected
    results: {service_request: {fields: {order: No such order.}}}
    expect: {state: COLLECTING, status: {order: STALE}, said: No such order., requests: []}
  - {advance: 1h, expect: {effects: {service_request: 1}}}
---
title: A burst is one extraction, and a side question gets a simulated answer
chart: conversation
form: shop.yaml
steps:
  - messages: [I want my money back, it is order A1]
    means: {form: refund, fields: {order: A1}}
    expect: {asked: amount, effects: {extract_turn: 1, reply: 1}}
  - say: When are you open?
    means: {digression: true}
    expect: {asked: amount, said: Your application answers, effects: {answer_question: 1}}
