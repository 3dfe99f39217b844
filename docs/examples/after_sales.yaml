# An after-sales assistant. Try it with: phaseline chat --form docs/examples/after_sales.yaml
name: after_sales
description: Sales and after-sales service for a maker of pumps and valves
locale: en_GB
timezone: Europe/London
phone_region: GB
timeouts: {reminder: 5m, session: 24h, handoff: 10m, unknown: 5m}
budgets: {asks: 3}
replies:
  pattern: {en: " Please check its format.", zh: 请检查格式。}
forms:
  quote:
    description: Request a quote
    label: {en: a quote, zh: 询价}
    phrases:
      - "(quote|quotation|pricing|price|buy|(need|want|order) _ (pumps|valves|filters))"
      - "(报价|询价|报个价|价格|采购|想买|要买)"
    fields:
      product:
        change: key
        type: choice
        choices:
          pump: {zh: 水泵}
          valve: {zh: 阀门}
          filter: {zh: 过滤器}
        label: {en: product, zh: 产品}
        question: {en: "Is it for a pump, a valve or a filter?", zh: 您需要水泵、阀门还是过滤器？}
      quantity:
        change: key
        type: integer
        min: 1
        max: 500
        label: {en: quantity, zh: 数量}
        question: {en: "How many do you need?", zh: 您需要多少台？}
      email:
        change: minor
        type: email
        shared: true
        channels: [EMAIL]
        label: {en: email address, zh: 邮箱}
        question: {en: "Which email address should the quote go to?", zh: 报价发到哪个邮箱？}
    required: [product, quantity, email]

  repair:
    description: Book a repair visit
    label: {en: a repair, zh: 报修}
    phrases:
      intent: ["(repair|repaired|fix|fixed|broken|leaking)", "(维修|报修|修理|修一下|来修|坏了|漏水|不转)"]
      "no": ["[it|its|it has|the warranty has] (expired|run out)", "[已经|早就] (过保|过期|出保) [了]"]
    confirm: true
    fields:
      fault:
        change: key
        description: What is wrong with the product
        label: {en: fault, zh: 故障}
        question: {en: "What is wrong with it?", zh: 出了什么故障？}
        # The offline reader takes a whole sentence as a value only if a phrase describes it.
        phrases:
          - "<... (is|are|keeps|its) (leaking|noisy|overheating|rattling) ...>"
          - "<... (漏水|异响|过热|不出水|不转) ...>"
        answers: &complaints
          - "<(it|its|they|the|theres|there|my|our|wrong|no longer) _ ...>"
          - "<... (不|没|坏|漏|响|错|破|无法|太) _ ...>"
      warranty:
        change: key
        type: boolean
        label: {en: warranty, zh: 保修}
        aliases: [保修期, 在保]
        question: {en: "Is it under warranty?", zh: 还在保修期内吗？}
      serial:
        change: key
        pattern: "[A-Z]{2}[0-9]{6}"
        required_if: {warranty: true}
        label: {en: serial number, zh: 序列号}
        question: {en: "What is its serial number, such as AB123456?", zh: 序列号是多少（例如 AB123456）？}
      day:
        change: key
        type: date
        min: today
        max: in 90 days
        label: {en: day, zh: 上门日期}
        aliases: [date, 日期]
        question: {en: "Which day suits you for the visit?", zh: 您希望哪天上门？}
      phone:
        change: minor
        type: phone
        shared: true
        channels: [PHONE_CALL, SMS]
        label: {en: phone number, zh: 电话}
        question: {en: "Which number can the engineer reach you on?", zh: 工程师可以打哪个电话联系您？}
    required: [fault, warranty, day, phone]
    replies:
      summary: {en: "Booked as $result.ticket. $fields.", zh: 已预约，工单号 $result.ticket。$fields。}

  order_status:
    description: Look up the status of an order
    label: {en: order status, zh: 查询订单}
    phrases:
      - "((where is|wheres|track|tracking|status of|what about|check|check on) [my|our|the|an] order|order status)"
      - "((查|查询|查一下|查下) [我的] 订单|(订单|货) ... (到哪|状态|发货)|物流)"
    kind: lookup
    fields:
      order: &order
        change: key
        shared: true
        pattern: "[0-9]{6}"
        label: {en: order number, zh: 订单号}
        aliases: [订单]
        question: {en: "What is the six-digit order number?", zh: 六位订单号是多少？}
    required: [order]
    replies:
      result: {en: "Order $order is $result.status.", zh: 订单 $order $result.status_zh。}

  refund:
    description: Request a refund for an order
    label: {en: a refund, zh: 退款}
    phrases: ["(refund|refunded|money back)", "(退款|退钱|退货)"]
    confirm: true
    approval: human
    fields:
      order: *order
      amount:
        change: key
        type: number
        min: 0.01
        max: 10000
        label: {en: amount in pounds, zh: 金额（英镑）}
        aliases: [金额]
        question: {en: "How much should we refund, in pounds?", zh: 需要退多少英镑？}
      reason:
        change: minor
        label: {en: reason, zh: 原因}
        question: {en: "What is the reason for the refund?", zh: 退款原因是什么？}
        answers: *complaints
    required: [order, amount, reason]
