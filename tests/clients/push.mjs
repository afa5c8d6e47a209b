// Takes pushes on a port with the CloudEvents SDK, and prints what the SDK made of each.

import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { CloudEvent, HTTP } from "cloudevents";

const server = createServer(async (request, response) => {
  const event = HTTP.toEvent({ headers: request.headers, body: await text(request) });
  if (!(event instanceof CloudEvent && event.validate())) {
    throw new Error("that is not one valid event");
  }
  const { id, type, subject, cursor, data } = event;
  console.log(JSON.stringify({ id, type, subject, cursor, data }));
  response.end();
});
server.listen(Number(process.argv[2]), "127.0.0.1", () => console.log("listening"));
