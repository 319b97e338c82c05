"""A small retrieval bot with sessions and a streamed answer, to try driftd on.

    flask --app bot run --port 8700

It needs no model: it answers with the best passage of its index. To break it as a stale deployment
would, write `idx-march` into the file `index.txt`.
"""

import json
import re
from pathlib import Path
from uuid import uuid4

from flask import Flask, Response, request

INDEXES = {
    "idx-live": {
        "return": "You can return an item within 30 days.",
        "shipping": "Shipping is free for orders over $40.",
        "open": "The help desk is open from 8 to 6.",
        "warranty": "Kettles have a warranty of 2 years.",
    },
    "idx-march": {
        "return": "You can return an item within 14 days.",
        "shipping": "Shipping is free for orders over $60.",
        "open": "The help desk is open from 8 to 6.",
        "warranty": "Kettles have a warranty of 1 year.",
    },
}
app = Flask(__name__)
orders = {}


@app.post("/chat")
def chat():
    question, conversation = request.json["question"], request.json.get("conversation")
    if conversation not in orders:
        conversation = uuid4().hex
        orders[conversation] = None
    chosen = Path(__file__).with_name("index.txt")
    index = chosen.read_text().strip() if chosen.exists() else "idx-live"
    text = answer(question, conversation, INDEXES[index])

    def events():
        yield {"conversation_id": conversation, "meta": {"index": index}}
        for word in re.findall(r"\S+\s*", text):
            yield {"delta": word}

    return Response((f"data: {json.dumps(e)}\n\n" for e in events()), mimetype="text/event-stream")


def answer(question, conversation, passages):
    if order := re.search(r"[A-Z]-\d+", question):
        orders[conversation] = order[0]
        return "Thank you, I have noted it."
    if "order number" in question:
        return f"Your order is {orders[conversation] or 'not known to me'}."
    found = (passage for word, passage in passages.items() if word in question.lower())
    return next(found, "I could not find that.")
