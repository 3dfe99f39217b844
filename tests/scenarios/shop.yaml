# The assistant of assistant.yaml.
name: shop
forms:
  status:
    kind: lookup
    fields: {order: {change: key}}
    required: [order]
    replies: {result: "Order $order is $result.parcel.status."}
  refund:
    confirm: true
    fields: {order: {change: key}, amount: {change: key, type: number}}
    required: [order, amount]
