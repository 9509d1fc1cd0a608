name: refund_follow_up
description: Chases a refund that is stuck, by opening a ticket with the finance team
triggers: [chase my refund, 催退款]
steps:
  - refund: { tool: orders.query_refund, param_from_user: [order_id] }
  - ticket:
      tool: orders.escalate_refund
      condition: refund.status == stuck
      arguments: { customer_id: '{{ input.customer_id }}', order_id: '{{ input.order_id }}' }
output_format: Give the refund's status and, if a ticket was opened, its number and when to expect an answer
