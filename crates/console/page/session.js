// Who the user is: asks for a token if the server wants one.

/** @import { Session } from "./types.js" */
import { get, hasToken, keepToken, Refusal, server } from "./api.js";
import { ask, field } from "./dialog.js";
import { element, h, patch } from "./dom.js";
import { showHealth } from "./health.js";

const RETRY_MS = 2000;

/**
 * Waits for the server, and for the user's token.
 * @returns {Promise<Session>}
 */
export async function openSession() {
  for (;;) {
    try {
      /** @type {Session} */
      const session = await get("page/session");
      // Another token may have other rights, so the page starts afresh. Drafts outlive that.
      server.addEventListener("unauthorized", () => location.reload(), { once: true });
      showUser(session);
      return session;
    } catch (error) {
      if (error instanceof Refusal && error.status === 401) {
        await signIn();
      } else {
        showHealth({ error });
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  }
}

function signIn() {
  const input = h("input", { type: "password", name: "token", required: true, autocomplete: "off" });
  const why = hasToken() ? "The server no longer accepts your token." : "This console needs a token.";
  keepToken(null);
  return ask({
    title: "Sign in",
    content: [h("p", {}, `${why} The one that you give is kept in this tab only.`), field("Token", input)],
    verb: "Sign in",
    isForced: true,
    act: async () => {
      if (!/^[!-~]+$/.test(input.value.trim())) throw new Error("A token has no spaces and no special letters.");
      keepToken(input.value.trim());
      await get("page/session").catch((error) => {
        keepToken(null);
        throw error;
      });
    },
  });
}

/** @param {Session} session */
function showUser({ user, may_change, version }) {
  const signOut = () => {
    sessionStorage.clear();
    location.reload();
  };
  element("brand", HTMLElement).title = `Throng ${version}`;
  patch(
    element("user", HTMLElement),
    hasToken() && h("span", { class: "name" }, user),
    !may_change && h("span", { class: "tag", title: "Your token has no right to change anything" }, "Read only"),
    hasToken() && h("button", { type: "button", class: "quiet", click: signOut }, "Sign out"),
  );
}
