// Progressive enhancement: copy buttons, keyboard shortcuts, live progress and a live preview. Pages work without it.

const PREVIEW_DEBOUNCE_MS = 500;
const MIN_SUBMIT_INTERVAL_MS = 1500;
const getElement = (id) => document.getElementById(id);

function enableCopying(button) {
  const label = button.textContent;
  button.hidden = false;
  button.addEventListener("click", async () => {
    const source = getElement(button.dataset.copy);
    try {
      await navigator.clipboard.writeText(source.innerText);
      button.textContent = "Copied";
    } catch {
      // The Clipboard API is available only on HTTPS and loopback pages.
      getSelection().selectAllChildren(source);
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
    setTimeout(() => (button.textContent = label), 1500);
  });
}

function streamProgress(list) {
  const events = new EventSource(list.dataset.events);
  const reloadPage = () => {
    events.close();
    location.reload();
  };
  list.scrollTop = list.scrollHeight;
  events.addEventListener("state", ({ data }) => JSON.parse(data).state !== list.dataset.state && reloadPage());
  events.addEventListener("end", reloadPage);
  // EventSource reconnects automatically, except after an error response, such as a proxy's during a restart.
  events.addEventListener("error", () => events.readyState === EventSource.CLOSED && setTimeout(reloadPage, 5000));
  events.addEventListener("progress", ({ data }) => {
    const { number, at, message } = JSON.parse(data);
    if (number <= Number(list.lastElementChild?.dataset.number ?? 0)) return;
    const wasScrolledToEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 40;
    const [item, time] = [document.createElement("li"), document.createElement("time")];
    item.dataset.number = number;
    time.textContent = at.slice(11, 19);
    item.append(time, message);
    list.append(item);
    if (wasScrolledToEnd) list.scrollTop = list.scrollHeight;
  });
}

function setFiles(input, files) {
  const transfer = new DataTransfer();
  for (const file of files) transfer.items.add(file);
  input.files = transfer.files;
}

function showProblem(...content) {
  const paragraph = Object.assign(document.createElement("p"), { className: "problems", role: "alert" });
  paragraph.append(...content);
  getElement("problems").replaceChildren(paragraph);
}

// Updates the form from `responseDocument`, the response to `sentData`, and preserves input typed since.
function applyPreview(responseDocument, sentData) {
  const focusedId = document.activeElement.id;
  const deselectedNames = [...document.querySelectorAll("[name=keep]:not(:checked)")].map((checkbox) => checkbox.value);
  const uploadedFiles = sentData.getAll("files");
  for (const element of responseDocument.querySelectorAll("[data-replace-content]")) {
    getElement(element.id).replaceChildren(...element.childNodes);
  }
  for (const checkbox of document.querySelectorAll("[name=keep]")) {
    checkbox.checked = !deselectedNames.includes(checkbox.value) || uploadedFiles.some((file) => file.name === checkbox.value);
  }
  for (const element of responseDocument.querySelectorAll("[data-sync-attributes]")) {
    for (const name of ["placeholder", "label", "hidden", "aria-invalid", "aria-describedby"]) {
      if (element.hasAttribute(name)) getElement(element.id).setAttribute(name, element.getAttribute(name));
      else getElement(element.id).removeAttribute(name);
    }
  }
  const code = getElement("code");
  if (code.value === sentData.get("code") && document.activeElement !== code) {
    code.value = responseDocument.getElementById("code").value;
    getElement("code_digest").value = responseDocument.getElementById("code_digest").value;
  }
  document.querySelector("details [aria-invalid]")?.closest("details").setAttribute("open", "");
  setFiles(getElement("files"), [...getElement("files").files].filter((file) => !uploadedFiles.includes(file)));
  getElement(focusedId)?.focus({ preventScroll: true });
}

function enableLivePreview(form) {
  let debounceTimer;
  let pendingPreview = Promise.resolve();

  async function fetchPreview() {
    const sentData = new FormData(form);
    const isEmpty = !sentData.get("text").trim() && !sentData.get("draft") && !getElement("files").files.length;
    form.ariaBusy = "true";
    try {
      const response = await fetch("/", isEmpty ? {} : { method: "POST", body: sentData });
      const responseDocument = new DOMParser().parseFromString(await response.text(), "text/html");
      if (responseDocument.getElementById("new-run")) applyPreview(responseDocument, sentData);
      else showProblem(...responseDocument.getElementById("reason").childNodes);
    } catch {
      showProblem("The service did not respond. Your input is preserved.");
    }
    form.ariaBusy = null;
  }

  function schedulePreview(delayMs) {
    clearTimeout(debounceTimer);
    debounceTimer = setTimeout(() => (pendingPreview = pendingPreview.then(fetchPreview)), delayMs);
  }

  form.addEventListener("input", (event) => {
    const isTyping = event.inputType && event.inputType !== "insertFromPaste";
    schedulePreview(isTyping ? PREVIEW_DEBOUNCE_MS : 0);
  });
  form.addEventListener("submit", (event) => {
    clearTimeout(debounceTimer);
    if (event.submitter.value !== "read") return;
    event.preventDefault();
    schedulePreview(0);
  });
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      form.requestSubmit(form.querySelector("[value=run]"));
    }
  });

  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  document.addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    form.classList.add("drag-over");
  });
  document.addEventListener("dragleave", () => form.classList.remove("drag-over"));
  document.addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    form.classList.remove("drag-over");
    setFiles(getElement("files"), [...getElement("files").files, ...event.dataTransfer.files]);
    schedulePreview(0);
  });
}

// Ignores a repeated submission, because a double click would start two runs.
let lastSubmittedAt = -Infinity;
document.addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.method !== "post") return;
  if (event.timeStamp - lastSubmittedAt < MIN_SUBMIT_INTERVAL_MS) event.preventDefault();
  else lastSubmittedAt = event.timeStamp;
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[aria-keyshortcuts='/']");
  if (event.key === "/" && search && !event.target.matches("textarea, select, input:not([type=checkbox])")) {
    event.preventDefault();
    search.select();
  }
});

document.querySelectorAll("[data-copy]").forEach(enableCopying);
// Scrolls open logs to the end, where the crash is.
document.querySelectorAll("#logs [open] pre").forEach((log) => (log.scrollTop = log.scrollHeight));
document.querySelectorAll("[data-events]").forEach(streamProgress);
document.querySelectorAll("#new-run").forEach(enableLivePreview);
