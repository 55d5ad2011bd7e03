// Choosing a route fills in its tier, so that a label does not contradict itself by oversight.
import { on } from "../portal/portal.js";

on("change", "select[data-tiers]", (select) => {
  const tier = JSON.parse(select.dataset.tiers)[select.selectedIndex];
  if (tier) select.form.elements.tier.value = tier;
});
