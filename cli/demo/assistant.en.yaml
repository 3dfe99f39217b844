name: support
timezone: Europe/London
forms:
  repair:
    phrases: [repair]
    confirm: true
    fields:
      day: {change: key, type: date, min: today, question: "Which day suits you?"}
      contact: {change: minor, question: "Who will be there?"}
    required: [day, contact]
    replies: {summary: "Booked as $result.ticket. $fields."}
  order_status:
    kind: lookup
    phrases: [track, where is]
    fields: {order: {change: key, type: integer}}
    required: [order]
    replies: {result: "Order $order is $result.status."}
