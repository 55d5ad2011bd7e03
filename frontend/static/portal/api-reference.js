import { isDark } from "./portal.js";

const reference = document.getElementById("reference");
const followTheme = () => document.documentElement.classList.toggle("dark-mode", isDark());
document.addEventListener("themechange", followTheme);
followTheme();

window.SwaggerUIBundle({
  domNode: reference,
  url: reference.dataset.schema,
  defaultModelsExpandDepth: -1,
  // Unfolded, a list this long is drawn only as it scrolls into view.
  docExpansion: "none",
  validatorUrl: null,
  requestInterceptor(request) {
    request.headers["X-CSRFToken"] = reference.dataset.csrf;
    return request;
  },
});
