name: support
timezone: Asia/Shanghai
forms:
  repair:
    label: 报修
    confirm: true
    fields:
      day: {change: key, type: date, min: today, label: 上门日期, question: 您希望哪天上门？}
      contact: {change: minor, label: 联系人, question: 到时联系谁？}
    required: [day, contact]
    replies: {summary: 已预约，工单号 $result.ticket。$fields。}
  order_status:
    kind: lookup
    label: 查订单
    fields: {order: {change: key, type: integer, label: 订单}}
    required: [order]
    replies: {result: 订单 $order $result.status。}
