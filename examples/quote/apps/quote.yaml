description: Prices a customer's request and sends the quote. A person approves any quote over 10,000.
input_schema:
  type: object
  required: [customer, message]
  properties: { customer: { type: string }, message: { type: string } }
nodes:
  - id: request
    type: llm
    prompt: 'Which product does the customer want, and how many? {{ input.message }}'
    output_schema:
      type: object
      required: [product, quantity]
      additionalProperties: false
      properties: { product: { enum: [laptop, monitor, keyboard] }, quantity: { type: integer } }
  - { id: price, type: tool, tool: sales.price, depends: [request] }
  - { id: is_large, type: branch, if: price.total > 10000, then: [sign_off] }
  - id: sign_off
    type: approval
    prompt: 'Quote {{ price.total }} to {{ input.customer }} for {{ request.quantity }} x {{ request.product }}?'
  - id: send
    type: tool
    tool: sales.send_quote
    when: '!is_large || sign_off.approved'
    arguments: { customer: '{{ input.customer }}', total: '{{ price.total }}' }
