// Runs before the page is drawn, so that a chosen theme does not flash.
"use strict";
{
  const page = document.documentElement;
  const stored = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null; // a browser may refuse storage
    }
  };
  page.classList.add("js");
  page.style.colorScheme = stored((storage) => storage.getItem("elkbench-theme")) ?? "";
  addEventListener("DOMContentLoaded", () => {
    document.getElementById("theme").addEventListener("click", () => {
      const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
      page.style.colorScheme = (page.style.colorScheme || system) === "dark" ? "light" : "dark";
      stored((storage) => storage.setItem("elkbench-theme", page.style.colorScheme));
    });
  });
}
