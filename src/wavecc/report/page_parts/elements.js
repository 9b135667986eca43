"use strict";

// Names are the user's, so they go into the page as text, and never as markup.
function element(tag, text = "", className = "") {
  const made = document.createElement(tag);
  made.textContent = text;
  made.className = className;
  return made;
}

const byId = (id) => document.getElementById(id);
const withCommas = (number) => number.toLocaleString("en");
const counted = (count, noun) => `${withCommas(count)} ${noun}${count === 1 ? "" : "s"}`;
const inNaturalOrder = new Intl.Collator("en", { numeric: true }).compare;
const baseName = (path) => path.split("/").at(-1);
const data = JSON.parse(byId("data").textContent);
