suite: support
cases:
  - id: refund
    prompt: I want my money back. How long does that take?
    tags: [billing]
    asserts:
      - contains_any: [5 working days, five working days]
      - llm_judge: The reply is polite and offers a next step.

  - id: order-status-json
    prompt: 'Reply with JSON only: {"order": "K-204", "status": "shipped"}'
    tags: [format]
    asserts:
      - json_schema:
          type: object
          required: [order, status]

  - id: track-parcel
    prompt: Where is parcel K-204?
    tags: [tools]
    tools:
      - type: function
        function:
          name: find_parcel
          parameters: {type: object, properties: {ref: {type: string}}}
    asserts:
      - tool_args: {find_parcel: {ref: K-204}}

  - id: remembers-the-order
    prompt: My order number is K-311.
    script: ["Thanks. Which order number did I give you?"]
    asserts:
      - regex: 'K-311\b'
      - max_latency_s: 20
