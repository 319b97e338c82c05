prompt: Please refund order {{ order }}. It arrived broken.
# The bare model gets these tools and results. The agent has its own.
tools:
  - type: function
    function:
      name: look_up
      description: Give the status of an order.
      parameters: &order {type: object, properties: {order: {type: integer}}, required: [order]}
  - {type: function, function: {name: refund, description: Refund an order., parameters: *order}}
tool_results: {look_up: delivered, refund: refunded}
asserts:
  - {call_order: [look_up, refund], name: look_up before refund}
  - tool_args: {refund: {order: "{{ order }}"}}
  - contains: refund
cases_file: orders.csv
