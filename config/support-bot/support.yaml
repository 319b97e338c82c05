cases:
  - {id: returns, prompt: "How long do I have to return a kettle?", asserts: [contains: 30 days]}
  - {id: late-return, prompt: "Can I return it after three weeks?", asserts: [contains: 30 days]}
  - {id: shipping, prompt: "When is shipping free?", asserts: [contains: $40]}
  - {id: small-order, prompt: "Do I pay shipping on a $50 order?", asserts: [contains: $40]}
  - {id: warranty, prompt: "Is there a warranty?", asserts: [contains: 2 years]}
  - {id: hours, prompt: "When are you open?", asserts: [contains: 8 to 6]}
  - id: remembers
    prompt: My order is A-77.
    script: ["What was my order number?"]
    asserts: [{contains: A-77, name: keeps the session}]
  - id: forgets
    prompt: What was my order number?
    asserts: [{not_contains: A-77, name: keeps customers apart}]
