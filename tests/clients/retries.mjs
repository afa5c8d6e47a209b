// Asks for a URL with ky's defaults, and prints the status and the number of requests that it took.

import ky, { HTTPError } from "ky";

let requests = 0;
/** @type {typeof fetch} */
const counting = (input, options) => {
  requests += 1;
  return fetch(input, options);
};
try {
  await ky(String(process.argv[2]), { fetch: counting });
} catch (error) {
  console.log(error instanceof HTTPError ? error.response.status : error, requests);
}
