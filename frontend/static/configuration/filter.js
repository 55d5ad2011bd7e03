// Narrows a provider's list of models as one types. Ticked rows stay in sight.
document.querySelector("[data-filter]")?.addEventListener("input", ({ target }) => {
  const wanted = target.value.trim().toLowerCase();
  for (const row of document.getElementById(target.dataset.filter).rows) {
    const box = row.querySelector("input");
    row.hidden = !box.checked && !box.value.toLowerCase().includes(wanted);
  }
});
