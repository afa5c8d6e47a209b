// A handler as Stripe's documentation has it. It takes a port and its endpoint's secret, and prints what it verifies.

import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import Stripe from "stripe";

const [port, secret = ""] = process.argv.slice(2);

const server = createServer(async (request, response) => {
  try {
    const event = Stripe.webhooks.constructEvent(
      await buffer(request),
      request.headers["stripe-signature"] ?? "",
      secret,
    );
    console.log(`verified ${event.id} ${event.type}`);
  } catch {
    console.log("refused");
    response.statusCode = 400;
  }
  response.end();
});
server.listen(Number(port), "127.0.0.1", () => console.log("listening"));
