(* Fills a map with strings and sorts them, with the collector's work that this brings. *)
module Words = Map.Make (String)

let[@inline never] work () =
  let words = List.init 5000 (fun n -> string_of_int (n * 7919 mod 5003)) in
  let lengths = List.fold_left (fun map w -> Words.add w (String.length w) map) Words.empty words in
  Words.cardinal lengths + List.length (List.sort compare words)

let () =
  while Sys.time () < 1.5 do
    ignore (Sys.opaque_identity (work ()))
  done
