use raddle
call raddle_region_start("solve")
call raddle_region_stop("solve")
end
